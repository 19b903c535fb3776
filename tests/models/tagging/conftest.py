import pytest

import goeswith as gw


@pytest.fixture(scope="session")
def papers():
    return gw.datasets.citations(900)


@pytest.fixture(scope="session")
def parts(papers):
    return gw.split(papers.tags, by="basket", test=0.25)


@pytest.fixture(scope="session")
def learned(papers, parts):
    return gw.LinkTagger().fit(parts[0], papers.links, papers.texts)
