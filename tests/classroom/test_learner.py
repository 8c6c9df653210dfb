from treebias.classroom import learn_brackets, plot_learning


def test_the_small_model_finds_the_lazy_rule_first():
    shares = learn_brackets(steps=100)
    assert list(shares.index) == list(range(0, 101, 5))
    assert shares.loc[0, 1] < 50 < 90 < shares.loc[100, 1]
    assert shares.loc[100, 4] < 30
    titles = [axes.get_title() for axes in plot_learning(shares).axes]
    assert titles == ["distance 1", "distance 2-3", "distance 4-7", "distance 8-15"]
