nnspec: 1
topology: [1, 1]
outputs:
  - transform: log10
layers:
  - activation: identity
    neurons:
      - weights: [1]
