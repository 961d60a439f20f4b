nnspec: 1
topology: [1, 1]
inputs:
  - transform: log
layers:
  - activation: step
    neurons:
      - weights: [1]
