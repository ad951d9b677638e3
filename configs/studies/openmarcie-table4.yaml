title: Captioning by modality (OpenMarcie, table 4)
rows:
  - {name: Inertial (I), config: late-fusion-caption, streams: ["@imu"]}
  - {name: Acoustic (A), config: late-fusion-caption, streams: ["@audio"]}
  - {name: Vision (V), config: late-fusion-caption, streams: ["@video"]}
  - {name: I + A, config: late-fusion-caption, streams: ["@imu", "@audio"]}
  - {name: A + V, config: late-fusion-caption, streams: ["@audio", "@video"]}
  - {name: I + V, config: late-fusion-caption, streams: ["@imu", "@video"]}
  - {name: I + A + V, config: late-fusion-caption, streams: ["@imu", "@audio", "@video"]}
