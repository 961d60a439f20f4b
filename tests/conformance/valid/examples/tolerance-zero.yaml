nnspec: 1
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [2]
tolerance: 0
examples:
  - {input: [1], output: [2]}
  - {input: [1], output: [2.000000001]}
