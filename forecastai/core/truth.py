"""The words that stand for 1 and 0 in a flag or a driver, in a table, a file and a frame alike."""

# With the words that Excel writes for TRUE and FALSE in the languages whose month names we read.
_TRUE = "true t yes y x ja j wahr waar oui vrai si sí sim verdadero verdadeiro vero"
_FALSE = "false f no n nein nee falsch onwaar non faux não falso"
TRUTH = dict.fromkeys(_TRUE.split(), 1.0) | dict.fromkeys(_FALSE.split(), 0.0)
