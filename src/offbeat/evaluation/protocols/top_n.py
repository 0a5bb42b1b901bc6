"""The `catalog` and `next-item` protocols: lists from the whole catalogue."""

from datetime import date, timedelta
from functools import partial
from typing import Any

from offbeat.data.catalog import Catalog
from offbeat.data.interactions import Interactions
from offbeat.errors import SettingsError
from offbeat.evaluation.contest import Contest
from offbeat.evaluation.lineup import USUAL, Lineup, Models
from offbeat.evaluation.notes import logger
from offbeat.evaluation.opponents import opponent, usual_opponents
from offbeat.evaluation.outside import read_outside
from offbeat.evaluation.question import Question, QuestionOptions
from offbeat.evaluation.result import Evaluation
from offbeat.evaluation.train_test import TEST_SHARE, Method
from offbeat.query.rules import Rules
from offbeat.query.rules.stage import check_rules
from offbeat.recommender import Recommender


def evaluate_top_n(
    protocol: str,
    events: Interactions,
    items: Catalog | None,
    *,
    models: Models = USUAL,
    lists: Any = None,
    n: int = 10,
    rules: Rules | None = None,
    repeats: bool | None = None,
    split: Method = "auto",
    test_share: float = TEST_SHARE,
    test_from: str | date | None = None,
    refit_every: str | timedelta | None = None,
    folds: int | None = None,
    seed: int = 0,
    test: Any = None,
    core: int = 1,
    ids_only: bool = False,
) -> Evaluation:
    """`lists` were made elsewhere, from the same training part."""
    options = QuestionOptions(
        n=n,
        repeats=repeats,
        split=split,
        test_share=test_share,
        test_from=test_from,
        refit_every=refit_every,
        folds=folds,
        seed=seed,
        core=core,
        ids_only=ids_only,
    )
    tables = read_outside(lists)
    if tables and not options.has_one_part:
        raise SettingsError(
            "lists come from one training part, so they do not go with k-fold or refit_every"
        )
    question = Question(protocol, events, items, test, options)
    goal, first = question.goal, question.first_training
    default = Recommender(**goal.to_dict())
    as_opponent = partial(opponent, events=first, goal=goal)
    lineup = Lineup(models, default, partial(usual_opponents, first, goal), goal, as_opponent)
    if not (lineup.entries or tables):
        raise SettingsError("there is nothing to evaluate; give models or lists")
    if twice := tables.keys() & lineup.entries.keys():
        raise SettingsError(f"two contenders are called {min(twice)!r}; rename one")
    if rules is not None:
        rules = check_rules(rules)
        if not isinstance(next(iter(lineup.entries.values()), None), Recommender):
            raise SettingsError(
                "rules apply to the first of the models, which must be one of Offbeat's"
            )
    logger.info(question.split.description)
    if seed and not question.split.at_random:
        logger.warning("The seed changes nothing: this split draws nothing at random.")
    return Contest(question, lineup, tables, rules).run()
