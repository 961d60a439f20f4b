nnspec: 1
topology: [2, 1]
inputs:
  - name: a
    range: [0, 4]
  - name: b
    clip: [-1, 1]
outputs:
  - name: power
    scale: 100
layers:
  - activation: sigmoid
    neurons:
      - weights: [1, -2]
properties:
  - name: p1
    within: {power: [0, 100]}
  - name: p2
    within: {power: [0, 1]}
