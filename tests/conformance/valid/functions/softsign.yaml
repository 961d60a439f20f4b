nnspec: 1
topology: [1, 1]
layers:
  - activation: softsign
    neurons:
      - weights: [1.0]
