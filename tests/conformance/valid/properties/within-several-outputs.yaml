nnspec: 1
topology: [2, 2]
inputs:
  - name: a
    range: [0, 4]
  - name: b
    clip: [-1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [1, -2]
      - weights: [1, 1]
properties:
  - name: p1
    within: {y1: [-3, 7], y2: [-2, 6]}
  - name: p2
    within: {y1: [-3, 7], y2: [0, 6]}
