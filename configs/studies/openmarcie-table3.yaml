title: Activity recognition by modality (OpenMarcie, table 3)
rows:
  - {name: Inertial (I), config: late-fusion, streams: ["@imu"]}
  - {name: Acoustic (A), config: late-fusion, streams: ["@audio"]}
  - {name: Vision (V), config: late-fusion, streams: ["@video"]}
  - {name: I + A, config: late-fusion, streams: ["@imu", "@audio"]}
  - {name: A + V, config: late-fusion, streams: ["@audio", "@video"]}
  - {name: I + V, config: late-fusion, streams: ["@imu", "@video"]}
  - {name: I + A + V, config: late-fusion, streams: ["@imu", "@audio", "@video"]}
