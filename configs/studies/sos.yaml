title: Order of synthetic rows (SOS, table II)
set: {synthesis.people: 2}
scores: {accuracy: accuracy, macro_precision: precision, macro_recall: recall, macro_f1: macro F1}
rows:
  - {name: "", column: CTGAN RS, config: har-transformer, set: {synthesis.generator: ctgan, synthesis.order: rs}}
  - {name: "", column: CTGAN AS, config: har-transformer, set: {synthesis.generator: ctgan, synthesis.order: as}}
  - {name: "", column: CTGAN RDSS, config: har-transformer, set: {synthesis.generator: ctgan, synthesis.order: rdss}}
  - {name: "", column: AAE RS, config: har-transformer, set: {synthesis.generator: aae, synthesis.order: rs}}
  - {name: "", column: AAE AS, config: har-transformer, set: {synthesis.generator: aae, synthesis.order: as}}
  - {name: "", column: AAE RDSS, config: har-transformer, set: {synthesis.generator: aae, synthesis.order: rdss}}
  - {name: "", column: Original RS, config: har-transformer, set: {synthesis.generator: original, synthesis.order: rs}}
  - {name: "", column: Original AS, config: har-transformer, set: {synthesis.generator: original, synthesis.order: as}}
  - {name: "", column: WDA, config: har-transformer}
