# The paper also sets anonymised against original sound: run this on each, with --streams.
title: EnCodec against log-mel features (OpenMarcie, table 15)
rows:
  - {name: Acoustic (EnCodec), config: late-fusion, streams: ["@audio"]}
  - name: Acoustic (log-mel)
    config: late-fusion
    streams: ["@audio"]
    set: {data.audio.backbone: log-mel}
