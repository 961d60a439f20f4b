nnspec: 1
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [2]
examples:
  - {input: [0], output: [9.0e-8]}
  - {input: [0], output: [1.1e-7]}
