"""Keep corrections, a site's row ids, each run's standing, and what a training did to each device."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TEXT_COLUMNS = ("external_id", "standing", "corrects", "corrected_to")
_STATUS_CHECK = "ck_submissions_status"


def upgrade() -> None:
    with op.batch_alter_table("submissions") as table:
        for name in _TEXT_COLUMNS:
            table.add_column(sa.Column(name, sa.Text(), nullable=True))
        table.add_column(sa.Column("from_site", sa.Boolean(), nullable=False, server_default=sa.false()))
        table.drop_constraint(op.f(_STATUS_CHECK), type_="check")
        table.create_check_constraint(
            op.f(_STATUS_CHECK), "status IN ('accepted', 'pending', 'rejected', 'corrected')"
        )
    op.create_index("ix_submissions_external_id", "submissions", ["external_id"])
    op.add_column("predictors", sa.Column("devices", sa.JSON(), nullable=False, server_default="[]"))


def downgrade() -> None:
    op.drop_column("predictors", "devices")
    op.drop_index("ix_submissions_external_id", "submissions")
    op.execute("UPDATE submissions SET status = 'rejected' WHERE status = 'corrected'")
    with op.batch_alter_table("submissions") as table:
        for name in (*_TEXT_COLUMNS, "from_site"):
            table.drop_column(name)
        table.drop_constraint(op.f(_STATUS_CHECK), type_="check")
        table.create_check_constraint(op.f(_STATUS_CHECK), "status IN ('accepted', 'pending', 'rejected')")
