nnspec: 1
topology: [1, 1]
classes: [a, b]
outputs:
  - transform: log
layers:
  - activation: sigmoid
    neurons:
      - weights: [1]
