from tests.imputers.test_recipes import example  # noqa: F401  (a fixture)


def test_the_custom_imputer_of_the_docs_passes_its_own_test(spark, example):  # noqa: F811
    example.test_midrange(spark)
