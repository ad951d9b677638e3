title: Late fusion against AnyMAL (OpenMarcie, table 21)
rows:
  - {name: "Late fusion: I + A + V", config: late-fusion-caption, streams: ["@imu", "@audio", "@video"]}
  - {name: "Late fusion: all", config: late-fusion-caption}
  - name: "AnyMAL: I + A + V"
    config: late-fusion-caption
    streams: ["@imu", "@audio", "@video"]
    set: {model.language_model: HuggingFaceTB/SmolLM2-135M-Instruct, model.prompt: tokens}
  - name: "AnyMAL: all"
    config: late-fusion-caption
    set: {model.language_model: HuggingFaceTB/SmolLM2-135M-Instruct, model.prompt: tokens}
