nnspec: 1
topology: [1, 1]
outputs: [{scale: 100}]
classes: [ham, spam]
cutoff: 80
layers:
  - activation: sigmoid
    neurons:
      - weights: [1.0]
