"""A few sentences in each format that a rule reads."""


def tabbed(text):
    return "".join(
        f"{line}\n" if line.startswith("#") else "\t".join(line.split()) + "\n"
        for line in text.strip().splitlines()
    )


PENN = """\
( (S
    (NP-SBJ-1 (NNP Ada) )
    (VP (VBD tried)
      (S
        (NP-SBJ (-NONE- *-1) )
        (VP (TO to)
          (VP (VB add)
            (NP=2 (-LRB- -LRB-) (CD 1\\/2) (-RRB- -RRB-) )))))
    (SBAR (-NONE- 0) (S (-NONE- *T*-2) ))
    (. .) ))
(ROOT (NP (NP (NN tea)) (, ,) (NP (JJ hot) (NN milk)) (CC and) (NP (NN water-LRB-s-RRB-))))
"""

CCG = """\
ID=one.1 PARSER=GOLD NUMPARSE=1
(<T S[dcl] 1 2> (<L NP NNP NNP Ada NP>) (<T S[dcl]\\NP 0 2> \
(<L (S[dcl]\\NP)/NP VBD VBD saw (S[dcl]\\NP_1)/NP_2>) (<L NP NNP NNP Lund NP>) ) )
"""

SDP = tabbed("""
#SDP 2015
#1
1 Ada   Ada   NNP - - named:x ARG1 ARG1
2 tried try   VBD + + v:e-i-h _    _
3 to    to    TO  - - _       _    _
4 leave leave VB  - + v:e-i   ARG2 _

#2
1 Hello hello UH + - _

#3
1 Bo    Bo    NNP - - named:x ARG1
2 slept sleep VBD + + v:e-i   _
""")

M2 = """\
S She go to school every days
A 1 2|||R:VERB|||goes|||REQUIRED|||-NONE-|||0
A 3 3|||M:DET|||the|||REQUIRED|||-NONE-|||0
A 6 6|||M:PUNCT|||.|||REQUIRED|||-NONE-|||0
A 0 1|||R:PRON|||They|||REQUIRED|||-NONE-|||1

S All is well .
A -1 -1|||noop|||-NONE-|||REQUIRED|||-NONE-|||0
"""

_MENTIONS = [
    ("Ada", "(1)"),
    ("met", "-"),
    ("Bo", "(2)"),
    ("and", "-"),
    ("her", "(3|(1)"),
    ("dog", "3)"),
    ("he", "(2)"),
    ("Ada", "(1)"),
]
ONTONOTES = (
    "#begin document (a/b); part 000\n"
    + "".join(
        f"a/b   0  {at % 6}  {word}  NN  *  -  -  -  -  *  {mark}\n" + "\n" * (at == 5)
        for at, (word, mark) in enumerate(_MENTIONS)
    )
    + "\n#end document\n"
)
ONTOGUM = (
    "# begin document \n"
    + "".join(
        f"{at}\t{word}\t{mark.replace('|', '').replace('-', '_')}\n"
        for at, (word, mark) in enumerate(_MENTIONS)
    )
    + "# end document\n"
)
COREFUD = tabbed("""
# newdoc
# global.Entity = eid-etype
1 Ada _ _ _ _ 2 nsubj _ Entity=(e1-person)
2 met _ _ _ _ 0 root  _ _
3 Bo  _ _ _ _ 2 obj   _ Entity=(e2-person)|SpaceAfter=No
4 and _ _ _ _ 6 cc    _ Entity=(e2[1/2]-person)
5 her _ _ _ _ 6 nmod  _ Entity=(e3-animal(e1-person)
6 dog _ _ _ _ 3 conj  _ Entity=e3)

1 he  _ _ _ _ 0 root  _ Entity=(e2-person)
2 Ada _ _ _ _ 1 dep   _ Entity=(e1-person)
""")

CONLLU = tabbed("""
# genre = mail
1   She   she  PRON  PRP _ 2 nsubj 2:nsubj|4:nsubj       _
2   came  come VERB  VBD _ 0 root  0:root                _
3   and   and  CCONJ CC  _ 4 cc    4:cc                  _
4   went  go   VERB  VBD _ 2 conj  2:conj:and            _
4.1 ran   run  VERB  VBD _ _ _     2:conj:and            _
5   to    to   ADP   IN  _ 7 case  7:case                _
6   his   he   PRON  PRP$ _ 7 nmod:poss 7:nmod:poss      _
7   house house NOUN NN  _ 4 obl   4:obl:to|4.1:obl:to   _

# genre = chat
1 Hello hello INTJ UH _ 0 root 0:root _

# genre = chat
1 Ada  Ada   PROPN NNP _ 2 nsubj 2:nsubj _
2 left leave VERB  VBD _ 0 root  0:root  _
""")

LEX = tabbed("""
1 Out  out  ADP  IN  _ 3 case _ _ 1:1 P    _ p.Source p.Source _ _ _ _
2 of   of   ADP  IN  _ 3 case _ _ 1:2 _    _ _        _        _ _ _ _
3 town town NOUN NN  _ 0 root _ _ _   N    _ n.PLACE  _        _ _ _ _
4 in   in   ADP  IN  _ 5 case _ _ _   P    _ p.Time   p.Locus  _ _ _ _
5 May  May  NOUN NN  _ 3 nmod _ _ _   N    _ n.TIME   _        _ _ _ _
6 by   by   ADP  IN  _ 7 case _ _ _   P    _ p.Means  p.Means  _ _ _ _
7 its  its  PRON PRP _ 3 nmod _ _ _   POSS _ `$       _        _ _ _ _
""")

JUDGEMENTS = """\
Split\tSentence.ID\tPred.Token\tPred.Lemma\tHappened\tConfidence\tKeep
train\ttext.conllu 1\t2\tcome\ttrue\t4\tTrue
train\ttext.conllu 3\t2\tleave\tfalse\t4\tTrue
train\ttext.conllu 1\t2\tcome\tfalse\t2\tTrue
train\ttext.conllu 1\t4\tgo\tna\tna\tTrue
train\ttext.conllu 3\t2\tleave\ttrue\t4\tFalse
"""
