nnspec: 1
topology: [1, 1]
inputs:
  - missing: -4
    clip: [0.5, 100]
    transform: log10
    offset: 1
    scale: 4
layers:
  - activation: identity
    neurons:
      - weights: [1]
