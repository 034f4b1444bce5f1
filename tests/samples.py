"""Minimal sample files of the non-tabular formats."""

CONLL = """-DOCSTART- -X- O O

Ada NNP B-PER B-PER
King NNP I-PER I-PER
left VBD O O
York NNP B-LOC B-ORG

# # O O
Bath NNP B-LOC I-LOC
"""
QRELS = "1 0 d1 1\n1 0 d2 2\n1 0 d3 0\n2 0 d1 1\n3 0 d9 1\n3 0 d8 -1\n"
RUN = (
    "1 Q0 d1 1 0.9 x\n1 Q0 d3 2 0.8 x\n1 Q0 d4 3 0.1 x\n2\tQ0\td1\t1\t0.5\tx more\n7 Q0 d1 1 1 x\n"
)
WEKA_REPORT = """=== Error on training data ===

=== Confusion Matrix ===

 a b   <-- classified as
 9 0 | a = stays in
 0 5 | b = goes out

=== Stratified cross-validation ===

Correctly Classified Instances           9               64,2857 %

=== Confusion Matrix ===

 a b   <-- classified as
 7 2 | a = stays in
 3 2 | b = goes out
"""
WEKA_TEXT = """=== Predictions on test data ===

    inst#     actual  predicted error prediction
        1 1:long nam 1:long nam       0.9
        2 2:long nam 1:long nam   +   0,6
        1       3:no       3:no       1
"""
WEKA_CSV = (
    "inst#,actual,predicted,error,prediction\n1,'1:a, b','1:a, b',,0.9\n2,2:no,1:'a, b',+,0.6\n"
)
MATRIX = ",cat,fish,hen\ncat,4,1,1\nfish,6,2,2\nhen,3,0,6\n"
