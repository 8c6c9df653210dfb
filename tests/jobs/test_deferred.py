"""A deferred input says what it lacks without doing anything, and is made only once."""

import pickle

from treebias.engine.jobs.deferred import Deferred, DeferredData, StandIn, missing_for, prepare
from treebias.engine.jobs.job import Job


def test_it_is_made_once_and_gives_the_key_that_the_data_themselves_give():
    made, corpus = [], StandIn("its digest")

    def download():
        made.append(corpus)
        return corpus

    data = DeferredData(corpus=Deferred("owls", download, lambda: ["the owl corpus"]))
    parent = Job("toy", 1, print, {}, data)
    child = Job("toy", 1, print, {}, parents={"first": parent, "second": parent})
    assert (missing_for(child), made) == (["the owl corpus"], [])

    prepare([child])
    assert (missing_for(child), made) == ([], [corpus])
    assert parent.key == Job("toy", 1, print, {}, {"corpus": corpus}).key
    assert pickle.loads(pickle.dumps(parent)).data == {"corpus": corpus}
    assert made == [corpus]
