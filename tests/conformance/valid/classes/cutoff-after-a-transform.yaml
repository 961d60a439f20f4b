nnspec: 1
topology: [1, 1]
outputs:
  - transform: log
classes: [low, high]
cutoff: 2
layers:
  - activation: sigmoid
    neurons:
      - weights: [1]
