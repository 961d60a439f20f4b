layers:
  - neurons:
      - threshold: 0.5
        weights: [2, -3]
        name: sum
    activation: tanh
topology: [2, 1]
nnspec: 1
