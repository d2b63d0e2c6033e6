from tests.support import airflow_platform


def test_every_table_has_its_upstreams_and_turning_the_hook_off_pages_once(captures, tmp_path):
    airflow_platform.check_day_by_day(captures / "airflow-3", tmp_path / "site")
