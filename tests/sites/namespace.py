"""A network namespace with only loopback, because real software links to outside hosts."""

import fcntl
import os
import socket
import struct
from pathlib import Path

from tests.support.project import remove_proxy_variables

_SIOCGIFFLAGS = 0x8913
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1


def is_network_isolated():
    return [name for _, name in socket.if_nameindex() if _is_up(name)] == ["lo"]


def enter_network_namespace():
    """Move this process, which must have one thread, and its later children to a new namespace."""
    user_id, group_id = os.geteuid(), os.getegid()
    try:
        os.unshare(os.CLONE_NEWNET | (os.CLONE_NEWUSER if user_id else 0))
    except OSError as error:
        raise SystemExit(
            f"Cannot create a network namespace: {error.strerror}. "
            "Run as root, or enable unprivileged user namespaces."
        ) from None
    if user_id:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user_id} {user_id} 1")
        Path("/proc/self/gid_map").write_text(f"{group_id} {group_id} 1")
    _control_interface(_SIOCSIFFLAGS, "lo", _IFF_UP)
    remove_proxy_variables()


def _is_up(interface):
    return _control_interface(_SIOCGIFFLAGS, interface) & _IFF_UP


def _control_interface(request, interface, flags=0):
    """Make the ioctl `request` with a `struct ifreq`, and return the flags of the result."""
    layout = struct.Struct("16sH22x")
    with socket.socket() as control:
        return layout.unpack(fcntl.ioctl(control, request, layout.pack(interface.encode(), flags)))[
            1
        ]
