"""Three-way merge by layer, neuron and weight.

`overlay` gives each input, layer and neuron one id across the three versions, and `members` chooses those that stay.
`document` builds the merged model from them, letting one side win every conflict. If there were any, `files` has it
built again for the other side, and `markers` encloses the lines in which the two differ.
"""
