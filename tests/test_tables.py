"""Parameter tables are read in full or refused."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastrt
from fastrt import InputError, ItemBank
from fastrt.model.population import Population


def table(text, **options):
    Path("t.csv").write_text(text.replace(" / ", "\n") + "\n")
    return ItemBank.from_table("t.csv", **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (",a1,d,g,u / p,2,1,0,1 / q,0.5,-1,0,1", {}),
        (",a,b,g,u / p,2,-0.5,0,1 / q,0.5,2,0,1", {}),
        (",a,b,c,d,Group / p,2,-0.5,0,1,Audio / q,0.5,2,0,1,Text", {}),
        ("ITEM,A,B,C,D / p,2,-0.5,0,1 / q,0.5,2,0,1", {}),
        ("item,a,b,d / p,2,-0.5,1 / q,0.5,2,-1", {}),
        (",item,alpha,beta / 1,p,2,-0.5 / 2,q,0.5,2", {}),
        ("item,alpha,beta / p,2,-0.5 / q,0.5,2", {"layout": "tam"}),
        (",item,N,M,xsi.item,AXsi_.Cat1,B.Cat1.Dim1 / p,p,9,.8,-1,-1,2 / q,q,9,.2,1,1,0.5", {}),
        (f"item,a,b,D / p,{2 / 1.7},-0.5,1.7 / q,{0.5 / 1.7},2,1.7", {}),
        (f"item,a,b,D / p,{2 / 1.7},-0.5,1.7 / q,{0.5 / 1.7},2,", {"scaling": 1.7}),
        ("item,slope,intercept,difficulty / p,2,1,-0.504 / q,0.5,,2", {}),
        (
            "item,a,b,Content area,n,p-value,SE(a),b.se / p,2,-0.5,1,9,.5,1,1 / q,.5,2,2,9,.4,1,1",
            {},
        ),
        ("Question,a,b,model,writer,a2 / p,2,-0.5,2PL,Ann,0 / q,0.5,2,2pl,Bo,", {}),
        ("item,a,b,shelf / p,2,-0.5,3 / q,0.5,2,4", {"ignore_columns": ["shelf"]}),
        (",items.a1,items.d,means,F1 / p,2,1,1,4 / q,0.5,-1,1,4", {}),
        ("item,a,b1,b2,c / p,2,-0.5,,0 / q,0.5,2,,0", {}),
    ],
)
def test_every_layout_gives_the_same_items(folder, text, options):
    bank = table(text, **options)
    assert (bank.names, bank.kinds) == (["p", "q"], ["responses"])
    assert_allclose([bank.slope, bank.intercept], [[2, 0.5], [1, -1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,a,b,guessing / p,2,1,0 / q,1,1,20", "'q'.*guessing must lie"),
        ("item,a,b,model / p,2,1,3PL", "no guessing"),
        ("item,a,b,c,model / p,2,1,0.2,2PL", "its model has none"),
        ("item,a,b,model / p,2,1,nominal", "nominal"),
        ("item,a,b1,b2 / p,2,0, / q,1,0,1", "'q'.*--layout graded.*--layout partial"),
        ("item,a,d1,d2 / p,2,1,0", "--layout graded"),
        ("item,a,b1,b2,model / p,2,0,1,2PL", "only one step"),
        (",a1,d1,d2 / p,2,1,0 / q,1,0,1", "'q'.*out of order.*--layout partial"),
        ("item,a,b1,b2,model / p,2,1,0,GRM", "'p'.*out of order"),
        (",a1,d1,d2,d3 / p,2,1,,0", "a step is blank"),
        ("item,a,b,d1,d2,model / p,2,1,0.5,-0.5,GPCM", "a location and steps"),
        (",a1,b1,b2,c / p,1.5,0,1,-0.3", "rating scale"),
        (",a1,ak0,ak1,ak2,d0,d1,d2 / p,2,0,0.8,2,0,1,0", "nominal"),
        ("item,AXsi_.Cat1,AXsi_.Cat2,B.Cat1.Dim1,B.Cat2.Dim1 / p,1,2,0.8,1.9", "nominal"),
        (",a1,d0,d1,d2 / p,2,1,1,0", "d0 must be 0"),
        (",a1,d0,d1,d2,model / p,2,0,1,0,graded", "gpcm's columns"),
        (",a1,d1,d2,categories / p,2,1,0,1 2 3 4", "one for each score"),
        (",a1,d1,d2,categories / p,2,1,0,1 2 3 / q,2,1,0,1-3", "'q'.*list the code"),
        ("item,model,slope,intercept / p,rasch,1,0 / q,rasch,1,1", "--ability-sd"),
        ("item,a,b,c,d / p,2,1,0,0.95", "'d'.*4PL"),
        *(
            (f"item,a,d,{step} / p,2,1, / q,1,1,0", "several scores")
            for step in ("step", "Step 1", "tau.Cat1", "threshold_1", "b0", "d100")
        ),
        ("item,alpha,beta,tau.Cat1 / p,2,3,1", "several scores"),
        ("item,a1,a2,d / p,2,1,1", "further trait"),
        ("item,a,D / p,2,0.3", "scaling constant"),
        ("item,a,D / p,2,1.7", "no intercepts"),
        ("item,a,b,weight / p,2,1,2", "--ignore-columns 'weight'"),
        ("item,a,b,pseudo / p,2,1,20% / q,2,1,-", "'pseudo' holds numbers"),
        ("item,a,b,link / p,2,1,probit", "probit"),
        ("item,alpha,beta,time_unit / p,2,9,ms", "seconds"),
        ("item,slope,intercept,difficulty / p,2,1,0.5", "disagree"),
        ("item,a,slope,b / p,2,1,0.5", "'a' and 'slope' disagree"),
        ("item,a,b,b / p,2,1,0.5", "'b' and 'b' disagree"),
        ("item,alpha,beta / p,1.2,-0.5 / q,0.8,1", "--layout tam.*--layout fastrt"),
        (",item,alpha,beta / 1,p,2,3 / 2,q,2,4", "--layout tam"),
        (",xsi,se.xsi / p,1,0.1", r"\$item"),
        (",a1,d,g,u / p,1,1,0,1 / q,1,0,0,1", "--ability-sd 1"),
        ("item,a,b,ability_sd / p,1,1,1 / q,1,0,2", "same in every row"),
        ("group,item,name,value / all,p,a1,1", "row for each item"),
        ("item,a,b / p,2,1 / q,,1", "'q'.*no slope"),
        ("item,a,b,D / p,2,1,1 / q,2,1,1.7 / r,2,1,", "D is blank"),
        ("item,a,b / p,2,1 / ,2,1", "no item name"),
    ],
)
def test_what_could_change_the_model_is_refused(folder, text, message):
    with pytest.raises(InputError, match=message):
        table(text)


def test_a_rasch_fit_keeps_its_variance(folder):
    whole = table(",items.a1,items.d,items.g,items.u,means,F1 / p,1,1,0,1,0,4 / q,1,-2,0,1,0,4")
    assert whole == table(",a1,d / p,1,1 / q,1,-2", ability_sd=2)
    assert (whole.models, whole.population.prior) == (["rasch"] * 2, (0, 2))
    grid = np.linspace(-16, 16, 2001)
    posterior = np.exp(-(grid**2) / 8) / (1 + np.exp(-1 - grid)) / (1 + np.exp(2 - grid))
    theta = fastrt.estimate_ability([[1, 1]], whole).theta
    assert_allclose(theta, np.average(grid, weights=posterior), atol=1e-4)


@pytest.mark.parametrize("style", ["fastrt", "mirt", "irt"])
def test_own_tables_are_never_ambiguous(folder, style):
    for bank in (ItemBank(alpha=[1, 2], beta=[-1, 0]), ItemBank(slope=[1, 1], intercept=[0, 1])):
        bank.to_table("t.csv", style)
        assert ItemBank.from_table("t.csv") == bank
    assert table("item,alpha,beta / p,2,3.5 / q,2,4.1").kinds == ["times"]


@pytest.mark.parametrize(
    ("text", "options", "model", "steps"),
    [
        (",a1,d1,d2 / p,2,1,-3", {}, "graded", [1, -3]),
        (",a1,d1,d2 / p,2,1,-3", {"layout": "partial"}, "partial", [1, -3]),
        (",a1,ak0,ak1,ak2,d0,d1,d2 / p,2,0,1,2,0,1,-3", {"layout": "graded"}, "partial", [1, -3]),
        ("item,a,b1,b2 / p,2,-0.5,1.5", {"layout": "graded"}, "graded", [1, -3]),
        ("item,a,b_1,b_2,Model / p,2,-0.5,1.5,GPCM", {}, "partial", [1, -2]),
        (f"item,a,b1,b2,D,model / p,{2 / 1.7},-0.5,1.5,1.7,GRM", {}, "graded", [1, -3]),
        (
            "item,xsi.item,AXsi_.Cat1,AXsi_.Cat2,B.Cat1.Dim1,B.Cat2.Dim1 / p,1.5,-1,3,2,4",
            {},
            "partial",
            [1, -3],
        ),
    ],
)
def test_steps_in_every_layout(folder, text, options, model, steps):
    bank = table(text, **options)
    assert (bank.models, bank.categories) == ([model], [(0, 1, 2)])
    assert_allclose([*bank.slope, *bank.steps[0]], [2, *steps])


def test_guessing_counts_in_scores(folder):
    bank = table("item,a,b,c,d / p,2,1,0.25,1 / q,1,0,0,1")
    assert bank.models == ["3pl", "2pl"]
    grid = np.linspace(-8, 8, 1001)
    posterior = np.exp(-(grid**2) / 2) * (0.25 + 0.75 / (1 + np.exp(2 - 2 * grid)))
    theta = fastrt.estimate_ability([[1, np.nan]], bank).theta
    assert_allclose(theta, np.average(grid, weights=posterior), atol=1e-4)


UNSTATED = ",a1,d,d1,d2 / p,2,,1,0 / q,1,1,,"


def test_ratings_without_a_0_stop_unless_the_lowest_code_is_stated(folder):
    bank, ratings = table(UNSTATED), np.array([[1, 0], [2, 1]])
    bank.save("bank.json")
    bank.to_table("again.csv")
    for own in (bank, ItemBank.load("bank.json"), ItemBank.from_table("again.csv")):
        with pytest.raises(InputError, match=r"--lowest-code 1 if .* --lowest-code 0 if"):
            fastrt.estimate_ability(ratings, own)
    with pytest.raises(InputError, match="--lowest-code 0 if"):
        fastrt.score(fastrt.Data.from_arrays(responses=ratings), bank)
    with pytest.raises(InputError, match="--lowest-code 0 if"):
        fastrt.fit_irt(ratings, "graded", anchors=bank)
    with pytest.raises(InputError, match=r"also has 3\. If the ratings start at 1"):
        fastrt.estimate_ability([[3, 0]], bank)
    from_one = fastrt.estimate_ability(ratings, table(UNSTATED, lowest_code=1)).theta
    assert_allclose(fastrt.estimate_ability(ratings - [1, 0], bank).theta, from_one)
    assert (fastrt.estimate_ability(ratings, table(UNSTATED, lowest_code=0)).theta > from_one).all()


def test_a_0_in_any_file_of_a_sitting_settles_the_codes(folder):
    (folder / "a.csv").write_text("person,resp_p,resp_q\na,1,0\n")
    (folder / "b.csv").write_text("person,resp_p,resp_q\nb,0,1\n")
    scores = fastrt.score(["a.csv", "b.csv"], table(UNSTATED), responses="resp_*")
    expected = fastrt.estimate_ability([[1, 0], [0, 1]], table(UNSTATED, lowest_code=0)).theta
    assert_allclose(scores["theta"], expected)


def test_ratings_may_start_at_1(folder):
    assert "--lowest-code 1" in table(UNSTATED).notes[-1]
    assert table(UNSTATED, lowest_code=1).categories == [(1, 2, 3), (0, 1)]
    with pytest.raises(InputError, match="there are none"):
        table(",a1,d / p,2,1", lowest_code=1)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("style", ["fastrt", "mirt", "irt"])
@pytest.mark.parametrize("scaling", [1, 1.7])
def test_every_family_round_trips(folder, ending, style, scaling):
    gap, steps = np.nan, [[0.1], [-1], [2], [0], [1, 0.3, -1 / 3], [1, 2], [0.4], []]
    bank = ItemBank(
        models=["rasch", "2pl", "3pl", "3pl", "graded", "partial", "partial", "graded"],
        slope=[1, 1, 1.3, 0.9, -2 / 3, 0.7, 1.1, gap],
        steps=[own + [gap] * (3 - len(own)) for own in steps],
        guessing=[0, 0, 0.21, 0, 0, 0, 0, gap],
        categories=[*[(0, 1)] * 4, (1, 2, 4, 5), (0, 1, 2), (1, 2), (1, 2, 3)],
        population=Population(mean=-1 / 3, sd=2**0.5),
    )
    bank.to_table(f"t.{ending}", style, scaling)
    back = ItemBank.from_table(f"t.{ending}", scaling)
    assert (back.models, back.categories, back.notes) == (bank.models, bank.categories, [])
    for field in ("slope", "steps", "guessing"):
        assert_allclose(getattr(back, field), getattr(bank, field), rtol=1e-14)
    assert_allclose(back.population.prior, bank.population.prior, rtol=1e-14)
    if scaling == 1 and style != "irt" and ending != "xlsx":
        assert back == bank


def test_tables_of_fits_are_read():
    data = fastrt.simulate.exam(300, 5, 0).data
    models = ["rasch", "3pl", "graded", "partial", "2pl"]
    mixed = fastrt.simulate.exam(300, 5, 0, model=models).responses + np.eye(5)[2]
    for fit in (
        fastrt.fit_2pl(data),
        fastrt.fit_lognormal(data),
        fastrt.fit_irt(data, "rasch"),
        fastrt.fit_irt(mixed, dict(enumerate(models, 1))),
    ):
        back = ItemBank.from_table(fit.to_pandas())
        assert back.to_arrow() == fit.bank.to_arrow()


def test_items_are_found_by_name(folder):
    assert list(table("item,a,b / 2.0,2,1 / 1.0,3,1 / 1.10,1,1").numbers(["1", "2", "1.1"])) == [
        1,
        0,
        -1,
    ]
    frame = pd.read_csv(StringIO(",a,b\n2,2,1\n1,3,1"), index_col=0)
    assert ItemBank.from_table(frame).names == ["2", "1"]


def test_a_table_from_excel_abroad(folder):
    Path("t.csv").write_bytes("item;a;b;content\nq;1,5;-0,5;Géométrie\n".encode("cp1252"))
    assert ItemBank.from_table("t.csv").intercept[0] == 0.75
    Path("t.csv").write_bytes("item;a;b\nDvořák;1,5;-0,5\n".encode("cp1250"))
    assert ItemBank.from_table("t.csv", encoding="cp1250").names == ["Dvořák"]


def test_a_table_from_catr(shared):
    cases = shared.parent / "cases"
    scores = fastrt.score(
        cases / "table_responses.csv", ItemBank.from_table(cases / "table_abcd.csv")
    )
    assert scores.theta[0] == pytest.approx(-0.178, abs=5e-4)
