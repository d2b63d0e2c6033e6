"""The paths that OpenLineage clients post to: https://openlineage.io/apidocs/openapi/."""

from collectors.model.producer_api import ProducerApi

# A client that is given one source's own URL adds its usual path to it.
API = ProducerApi({"/api/v1/lineage": 200, "/api/v1/lineage/batch": 204, "/sources/{name}/api/v1/lineage": 200})
