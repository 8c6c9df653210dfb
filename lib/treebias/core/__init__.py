"""The methods of both papers, as a small library that imports nothing else of treebias.

Ju et al. ask whether a model learns English better if it is first pretrained on the bare structure
of trees. Each choice of pretraining is an *arm*. To see how one arm is trained, read:

1. `trees`, for constituency trees and dependency trees;
2. `encodings` and `shapes`, which strip a tree of its words and leave its *shape*;
3. `shape_batches`, which draws random ids for the shapes, and cuts them into batches;
4. `settings` and `decoder`, for the size of a model, the model itself, and its perplexity;
5. `loop`, the one training loop, and `optimizers`;
6. `transfer`, which carries the pretrained weights over to a model of text;
7. `text`, for its tokenizer and its batches, and `ngram`, for the baseline that it should beat.

Li et al. ask whether the methods that extract trees from a model favour right-branching trees. A
method's *gap* is its F1 on a language minus its F1 on that language reversed. To see how a gap is
measured, read:

1. `brackets`, for spans, gold trees and their reversal;
2. `features`, which turns a model's activations into scores;
3. `parsers`, which turn scores into trees;
4. `scoring`, for bracket F1, the gap and its confidence interval;
5. `extraction`, which parses a whole treebank, from random scores or from each layer and head;
6. `activations`, which reads those activations from a model, and measures its gap;
7. `bert` and `lstm`, the two further models that they train in both directions.

You can skip `errors`, `sampling`, `compiled`, `devices` and `kernels` at first. Importing this
package imports nothing, so take each name from its module. `docs/core.md` has two whole scripts.
"""
