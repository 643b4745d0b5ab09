"""The store and queue interfaces, with one backend in each of sqlite/, mongo/ and redis/."""
