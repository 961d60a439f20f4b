nnspec: 1
topology: [1, 1]
Ks: 2
layers:
  - activation: sigmoid
    neurons:
      - weights: [1]
