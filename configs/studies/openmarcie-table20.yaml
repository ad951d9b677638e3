title: Late fusion against Perceiver IO (OpenMarcie, table 20)
rows:
  - {name: "Late fusion: I + A + V", config: late-fusion, streams: ["@imu", "@audio", "@video"]}
  - {name: "Late fusion: all", config: late-fusion}
  - {name: "Perceiver IO: I + A + V", config: perceiver-io, streams: ["@imu", "@audio", "@video"]}
  - {name: "Perceiver IO: all", config: perceiver-io}
