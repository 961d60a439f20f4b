nnspec: 1
topology: [2, 1]
inputs:
  - name: mode
    categories: [eco, other]
    unknown: other
layers:
  - activation: identity
    neurons:
      - weights: [2, 3]
examples:
  - input: [turbo]
    output: [3]
  - input: [turbo]
    output: [2]
