nnspec: 1
topology: [2, 1]
