nnspec: 1
name: released
topology: [4, 2, 2]
inputs:
  - name: a
    missing: 0.5
    points: [[0.0, 1.0], [1.0, 3.0], [3.0, 4.0]]
  - name: b
    clip: [0.0, 9.0]
    offset: 2.0
    scale: 3.0
  - name: c
    missing: q
    categories: [p, q]
outputs:
  - name: u
    points: [[0.0, 0.0], [1.0, 2.0], [5.0, 3.0]]
  - name: v
    offset: 1.0
    scale: 2.0
layers:
  - name: first
    activation: gelu
    neurons:
      - name: n1
        weights: [1.5, -2.0, 0.5, 0.25]
        threshold: 0.1
      - name: n2
        weights: [0.5, 1.0, -1.0, 3.0]
        threshold: 0.2
  - name: output
    activation: [{function: elu, alpha: 0.3}, softplus]
    neurons:
      - name: u
        weights: [1.0, -2.0]
        threshold: 0.0
      - name: v
        weights: [0.5, 0.25]
        threshold: 0.5
        activation: [softsign, leaky_relu]
