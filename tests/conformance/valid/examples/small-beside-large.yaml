nnspec: 1
topology: [1, 2]
outputs:
  - {}
  - scale: 1.0e+9
layers:
  - activation: identity
    neurons:
      - weights: [1]
      - weights: [2]
examples:
  - input: [1.0e-9]
    output: [1.0e-9, 2.0]
  - input: [0]
    output: [0, 5.0e-8]
  - input: [0]
    output: [1.0e-10, 0]
