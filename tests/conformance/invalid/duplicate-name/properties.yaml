nnspec: 1
topology: [2, 1]
inputs:
  - name: a
    range: [0, 4]
  - name: b
    clip: [-1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [1, -2]
properties:
  - name: p1
    within: {y1: [0, 1]}
  - name: p1
    within: {y1: [0, 1]}
