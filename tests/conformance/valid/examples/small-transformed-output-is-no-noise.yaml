nnspec: 1
topology: [1, 1]
outputs:
  - transform: log
layers:
  - activation: identity
    neurons:
      - weights: [1]
examples:
  - input: [-40]
    output: [4.2483543e-18]
  - input: [-41]
    output: [4.2483543e-18]
