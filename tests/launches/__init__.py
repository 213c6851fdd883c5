"""Tests of the bounds that launches and graphs get, in front of the stand-in driver."""
