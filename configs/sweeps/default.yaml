# wandb sweep --project PROJECT configs/sweeps/default.yaml
# DATA=workshop PROJECT=PROJECT wandb agent SWEEP
#
# Every run is scored on the same validation people, whom seed 0 chooses. Keep your test people out
# of DATA, so that no setting is chosen on them.
method: bayes
metric: {name: validation/macro_f1, goal: maximize}
run_cap: 40
command: [harlab, fit, "${envvar:DATA}", --wandb, "${envvar:PROJECT}", "${args}"]
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  model.weight_decay: {distribution: log_uniform_values, min: 0.005, max: 0.3}
  model.width: {values: [64, 128, 192]}
  data.augment.rotation: {min: 5.0, max: 60.0}
  data.augment.pace: {min: 1.1, max: 1.8}
  data.run: {values: [8, 16, 32, 64]}
