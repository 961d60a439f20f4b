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
    when: {a: 2, b: 0.5}
    within: {y1: [0.9, 1.1]}
  - name: p2
    when: {a: 2}
    within: {y1: [0.9, 1.1]}
