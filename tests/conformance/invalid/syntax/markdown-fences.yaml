```yaml
nnspec: 1
topology: [2, 3, 1]
layers:
  - activation: tanh
    neurons:
      - weights: [0.5, -1.25]
        threshold: 0.1
      - weights: [1.5, 0.75]
        threshold: -0.2
      - weights: [-0.3, 0.9]
        threshold: 0.3
  - activation: identity
    neurons:
      - weights: [1.1, -0.6, 0.4]
        threshold: 0.05
```
