"""The one SQL engine, shared by every format that carries SQL."""
