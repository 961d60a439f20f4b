nnspec: 1
topology: [2, 3]
layers:
  - activation: rms_norm
    neurons:
      - weights: [1, -2]
      - weights: [0.5, 0.25]
      - weights: [-3, 1]
