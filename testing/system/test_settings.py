"""Every setting of HPL.dat does what it says, as seen in the messages and BLAS calls it causes."""

from collections import Counter

from harness import Case, Run, dat, meddle, meddler_lines, plain_norms


class Observed(Case):
    def observe(self, *args, p=1, q=1, **settings):
        ranks = p * q
        run = Run(
            "--backend",
            "cpu",
            *args,
            text=dat(p=[p], q=[q], **settings),
            ranks=ranks if ranks > 1 else 0,
            rank_env={r: meddle(log=f"log{r}") for r in range(ranks)},
        )
        self.passes(run, 1, "cpu", plain_norms)
        return run

    def messages(self, run, ranks, tag):
        """(from, to, bytes) of one transfer, in each sender's order."""
        return [
            (rank, to, size)
            for rank in range(ranks)
            for number, to, size in meddler_lines(run, f"log{rank}", "send")
            if number == tag
        ]


class Broadcasts(Observed):
    def first_panel(self, bcast, *args):
        return self.messages(self.observe(*args, q=6, bcast=[bcast]), 6, 1)

    def test_chains(self):
        parents = {0: [0, 1, 2, 3, 4], 1: [0, 0, 2, 3, 4], 2: [0, 1, 0, 3, 4], 3: [0, 0, 0, 3, 4]}
        for bcast, expected in parents.items():
            messages = self.first_panel(bcast)
            self.assertEqual([m[0] for m in sorted(messages, key=lambda m: m[1])], expected)
            self.assertEqual(messages[0][1], 1)
            self.assertEqual(len({size for _, _, size in messages}), 1)

    def test_scatter_and_ring(self):
        whole = self.first_panel(0)[0][2]
        for bcast, members in ((4, [1, 2, 3, 4, 5]), (5, [2, 3, 4, 5])):
            messages = self.first_panel(bcast)
            for rank in range(1, 6):
                self.assertEqual(sum(size for _, to, size in messages if to == rank), whole)
            self.assertEqual({(a, b) for a, b, _ in messages if a}, set(zip(members, members[1:])))
            self.assertLess(max(size for _, to, size in messages if to in members), whole / 4)
        self.assertEqual(messages[0], (0, 1, whole))

    def test_chunks_up_to_at_and_past_their_boundary(self):
        def sizes(*args):
            run = self.observe(*args, q=2, n=[64], align=32)
            return [size for _, _, size in self.messages(run, 2, 1)]

        (whole,) = sizes()
        self.assertEqual(sizes("--chunk", whole), [whole])
        self.assertEqual(sizes("--chunk", whole - 256), [whole - 256, 256])
        self.assertEqual(sizes("--chunk", 256), [256] * (whole // 256))

    def test_pmap_decides_which_ranks_share_a_row(self):
        """Rank 0 has the first panel, so the first to send on is the one beside it."""
        for pmap, beside in ((0, 1), (1, 2)):
            run = self.observe(p=2, q=2, n=[16], pmap=pmap)
            solves = [len(meddler_lines(run, f"log{r}", "dtrsm")) for r in (1, 2)]
            self.assertEqual(1 + solves.index(min(solves)), beside)


class Swaps(Observed):
    def first_exchange(self, **settings):
        """Transfer 1 is the diagonal block. With DEPTH 0 the next is 64 columns of U."""
        run = self.observe(p=4, depth=[0], align=1, **settings)
        return [(a, b, size // (64 - 16) // 8) for a, b, size in self.messages(run, 4, 2)]

    def partners(self, messages):
        return {(b - a) % 4 for a, b, _ in messages if a != 0}

    def test_doubling_ring_and_their_threshold(self):
        doubling, ring = {3, 2}, {1}
        for swap, threshold, expected in (
            (0, 0, doubling),
            (1, 99, ring),
            (2, 48, doubling),
            (2, 47, ring),
        ):
            messages = self.first_exchange(swap=swap, swap_threshold=threshold, equil=0)
            self.assertEqual(self.partners(messages), expected, (swap, threshold))

    def test_equil_makes_the_rings_pieces_equal(self):
        def ring_pieces(equil):
            messages = self.first_exchange(swap=1, equil=equil)
            return [rows for a, _, rows in messages if a == 3][-3:]

        self.assertEqual(ring_pieces(1), [4, 4, 4])
        self.assertNotEqual(ring_pieces(0), [4, 4, 4])


class Calls(Observed):
    def calls(self, kind, **settings):
        return meddler_lines(self.observe(**settings), "log0", kind)

    def test_depth_is_how_many_panels_run_ahead(self):
        for depth in (0, 1, 2, 3):
            widths = [m for m, _, k, *_ in self.calls("dgemm", depth=[depth]) if k == 16]
            ahead = next(i for i, width in enumerate(widths) if width > 16)
            self.assertEqual(ahead, depth * (depth + 1) // 2)
            self.assertEqual(widths[ahead], 101 - 16 * (depth + 1))

    def test_l1_and_u_are_storage_orders(self):
        for l1 in (0, 1):
            for u in (0, 1):
                solves = self.calls("dtrsm", l1=l1, u=u, depth=[0])
                self.assertIn((16, 85, 1 - u, int(l1 != u)), solves)

    def test_align_rounds_leading_dimensions(self):
        for align, expected in ((1, 101), (3, 102), (8, 104), (50, 150)):
            updates = [call for call in self.calls("dgemm", align=align) if call[2] == 16]
            self.assertEqual({call[5] for call in updates}, {expected})

    def test_rfact_ndiv_and_nbmin_shape_the_recursion(self):
        def products(rfact, ndiv=3, nbmin=4):
            calls = self.calls("dgemm", n=[12], nb=[12], rfact=[rfact], ndiv=[ndiv], nbmin=[nbmin])
            return [call[:3] for call in calls]

        self.assertEqual(products(0), [(8, 4, 4), (4, 4, 8)])
        self.assertEqual(products(1), [(8, 4, 4), (4, 4, 4), (4, 4, 8)])
        self.assertEqual(products(2), [(8, 8, 4), (4, 4, 4)])
        self.assertEqual(products(2, ndiv=2, nbmin=6), [(6, 6, 6)])

    def test_pfact_orders_the_columns_of_a_piece(self):
        def calls(pfact):
            run = self.observe(n=[8], nb=[8], nbmin=[8], pfact=[pfact])
            solves = Counter(call[0] for call in meddler_lines(run, "log0", "dtrsm"))
            return run.tests[0]["routes"]["cpu"]["calls"], solves[7]

        left, crout, right = map(calls, range(3))
        self.assertEqual((left[1], crout[1], right[1]), (1, 0, 0))
        self.assertEqual(crout[0] - right[0], 6)
