nnspec: 1
topology: [2, 3, 1]
layers:
  - activation: tanh
    neurons:
      - weights: [0.5, 1.5, -0.3]
      - weights: [-1.25, 0.75, 0.9]
  - activation: identity
    neurons:
      - weights: [1.1, -0.6, 0.4]
        threshold: 0.05
