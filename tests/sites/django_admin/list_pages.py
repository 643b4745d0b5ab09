"""Prints the path of each index, listing, object and history page. Runs in Django's shell."""

from django.apps import apps
from django.contrib import admin
from django.urls import reverse

print(reverse("admin:index"), reverse("admin:app_list", args=["auth"]))
for model in filter(admin.site.is_registered, apps.get_models()):
    prefix = f"admin:{model._meta.app_label}_{model._meta.model_name}"
    print(reverse(f"{prefix}_changelist"))
    for instance in model.objects.all():
        for view in ("change", "history"):
            print(reverse(f"{prefix}_{view}", args=[instance.pk]))
