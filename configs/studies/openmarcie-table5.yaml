title: Alignment by modality (OpenMarcie, table 5)
rows:
  - {name: Inertial (I) + T, config: late-fusion-align, streams: ["@imu"]}
  - {name: Acoustic (A) + T, config: late-fusion-align, streams: ["@audio"]}
  - {name: Vision (V) + T, config: late-fusion-align, streams: ["@video"]}
  - {name: I + A + T, config: late-fusion-align, streams: ["@imu", "@audio"]}
  - {name: A + V + T, config: late-fusion-align, streams: ["@audio", "@video"]}
  - {name: I + V + T, config: late-fusion-align, streams: ["@imu", "@video"]}
  - {name: I + A + V + T, config: late-fusion-align, streams: ["@imu", "@audio", "@video"]}
