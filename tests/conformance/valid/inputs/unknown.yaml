nnspec: 1
topology: [3, 1]
inputs:
  - missing: basic
    categories: [basic, pro, other]
    unknown: other
layers:
  - activation: identity
    neurons:
      - weights: [2, 5, 11]
