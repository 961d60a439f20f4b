nnspec: 1
name: iris
description: |
  Tells three species of iris apart by four measurements in centimetres.
  Data: the iris set of Edgar Anderson and R. A. Fisher (1936), as scikit-learn ships it.
  Trained with scikit-learn 1.9.1 on 120 of its 150 rows (train_test_split with test_size=30,
  stratified, random_state=0): StandardScaler, then MLPClassifier((5,), activation="tanh",
  solver="lbfgs", alpha=0.1, max_iter=2000, random_state=0). The numbers were then rounded to four decimals.
  It gets 30 of the other 30 rows right. The examples' outputs are scikit-learn's, and the ranges are the data's.
topology: [4, 5, 3]
inputs:
  - name: sepal_length
    range: [4.3, 7.9]
    offset: 5.8575
    scale: 0.8514
  - name: sepal_width
    range: [2.0, 4.4]
    offset: 3.0492
    scale: 0.4452
  - name: petal_length
    range: [1.0, 6.9]
    offset: 3.7592
    scale: 1.7808
  - name: petal_width
    range: [0.1, 2.5]
    offset: 1.2075
    scale: 0.7637
classes: [setosa, versicolor, virginica]
layers:
  - name: hidden1
    activation: tanh
    neurons:
      - name: n1
        weights: [-0.6204, 0.4052, -0.7859, -0.7234]
        threshold: -1.2148
      - name: n2
        weights: [0.3505, 0.7584, -2.2626, -2.5686]
        threshold: 3.4945
      - name: n3
        weights: [2.8273, 2.8467, -0.0699, 0.057]
        threshold: 0.9054
      - name: n4
        weights: [0.7779, -0.3634, 0.7007, 0.5741]
        threshold: 1.1232
      - name: n5
        weights: [-0.9553, -2.1381, 1.3188, 0.6807]
        threshold: -1.1562
  - name: output
    activation: softmax
    neurons:
      - name: setosa
        weights: [1.8899, 0.4654, -0.5678, -1.8482, -0.9478]
        threshold: 0.7514
      - name: versicolor
        weights: [-1.6951, 2.9962, -1.5195, 1.7071, -0.9896]
        threshold: -1.6114
      - name: virginica
        weights: [-0.1923, -3.4649, 2.0905, 0.1384, 1.9455]
        threshold: 0.8499
examples:
  - input: [5.1, 3.5, 1.4, 0.2]
    output: [0.99903905, 0.00069659, 0.00026436]
  - input: [7.0, 3.2, 4.7, 1.4]
    output: [0.00189441, 0.9960616, 0.00204398]
  - input: [6.3, 3.3, 6.0, 2.5]
    output: [2.503e-5, 9.089e-5, 0.99988408]
  - input: [5.9, 3.2, 4.8, 1.8]
    output: [0.00723658, 0.79590922, 0.1968542]
properties:
  - name: small petals are never virginica
    when: {petal_length: [null, 2.5], petal_width: [null, 1.0]}
    class: [setosa, versicolor]
