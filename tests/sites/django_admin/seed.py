"""Creates users with mixed flags, groups and a session. Runs in Django's shell."""

import os
from pathlib import Path

from django.contrib.auth.models import Group, User
from django.test import Client

username, password = os.environ["SITE_LOGIN"].split()
groups = [Group.objects.create(name=name) for name in ("authors", "editors", "reviewers")]
for index in range(30):
    user = User.objects.create(
        username=f"user{index}",
        email=f"user{index * 7 % 30}@example.test",
        first_name=f"First{index * 11 % 30}",
        last_name=f"Last{index * 13 % 30}",
        is_staff=index % 2 == 0,
        is_active=index % 5 != 0,
        is_superuser=index % 7 == 0,
    )
    user.groups.add(groups[index % len(groups)])
client = Client()
client.force_login(User.objects.create_superuser(username, password=password))
Path("cookies.txt").write_text(f"sessionid={client.cookies['sessionid'].value}")
