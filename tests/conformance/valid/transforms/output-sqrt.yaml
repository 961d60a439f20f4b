nnspec: 1
topology: [1, 1]
outputs:
  - transform: sqrt
layers:
  - activation: identity
    neurons:
      - weights: [1]
