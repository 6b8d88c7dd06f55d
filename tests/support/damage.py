"""What disks and failed copies do to files."""


def cut(path, share=0.5):
    data = path.read_bytes()
    path.chmod(0o600)
    path.write_bytes(data[: int(len(data) * share)])


def flip_a_bit(path, share, bit=0):
    data = bytearray(path.read_bytes())
    if data:
        data[min(int(len(data) * share), len(data) - 1)] ^= 1 << bit
    path.chmod(0o600)
    path.write_bytes(data)
