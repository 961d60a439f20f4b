nnspec: 1
topology: [1, 1]
outputs:
  - transform: log
    offset: 1
    scale: 2
layers:
  - activation: identity
    neurons:
      - weights: [1]
