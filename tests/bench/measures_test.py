"""The no-GPU measures, on listings whose answers can be counted by eye."""

import os
import subprocess
import sys
import unittest

import machine_code
import measures
import table

# A loop over tiles holds the main loop, whose wait has its retry out of line.
SASS = """
.text.product:
        /*0000*/ MOV R1, R2 ;
.L_x_0:
        /*0010*/ HGMMA.64x8x16.F32 R24, gdesc[UR4], RZ ;
.L_x_1:
        /*0020*/ SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [R3], R4 ;
        /*0030*/ @!P0 BRA `(.L_x_3) ;
.L_x_2:
        /*0040*/ HGMMA.64x256x16.F32 R24, gdesc[UR4], R24 ;
        /*0050*/ LDG.E.128 R4, desc[UR8][R2.64] ;
        /*0060*/ LDG.E.U16 R8, desc[UR8][R2.64] ;
        /*0070*/ HGMMA.64x256x16.F32 R24, gdesc[UR4], R24 ;
        /*0080*/ BRA.U !UP0, `(.L_x_1) ;
        /*0090*/ STG.E R2, R24 ;
        /*00a0*/ @P2 BRA `(.L_x_0) ;
        /*00b0*/ EXIT ;
.L_x_3:
        /*00c0*/ @!P0 BRA `(.L_x_3) ;
        /*00d0*/ BRA `(.L_x_2) ;
.L_x_4:
        /*00e0*/ BRA `(.L_x_4);
.text.other:
        /*0000*/ EXIT ;
"""
LOG = """
ptxas info    : (C7510) Potential Performance Loss: instructions are serialized in the function 'product'
ptxas info    : Function properties for product
    24 bytes stack frame, 24 bytes spill stores, 24 bytes spill loads
ptxas info    : Used 168 registers, used 1 barriers
ptxas info    : Function properties for other
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 8 registers
"""


def run_measures(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", measures.__file__, "--inspector", os.environ["INSPECTOR"], "--shapes", "tiny"]
    return subprocess.run([*command, "--target", "gfx942", *arguments], capture_output=True, text=True, check=False)


class MeasuresTest(unittest.TestCase):
    def test_the_main_loop_is_the_innermost_with_its_parts_out_of_line(self) -> None:
        result = measures.Measures("a", "sm_90a")
        measures.read_code(result, list(machine_code.read_sass(SASS, LOG).values()))
        assert result.loop
        self.assertEqual((result.loop.instructions, result.loop.matrix_instructions), (9, 2))
        self.assertEqual(result.loop.others_per_step, 14)
        self.assertEqual((result.registers, result.accesses), (168, (1, 2)))
        self.assertEqual(result.faults, ["24 B of scratch", "C7510"])

    def test_a_warp_has_its_share_of_each_instruction(self) -> None:
        work = {
            "HMMA.16816.F32": 2048,
            "IMMA.16832.S8.S8": 4096,
            "QGMMA.64x128x32.F32.E4M3.E4M3": 65536,
            "v_mfma_f32_32x32x8f16": 8192,
            "v_wmma_i32_16x16x16_iu8": 4096,
            "v_fma_f32": 0,
        }
        self.assertEqual({opcode: machine_code.multiply_adds(opcode) for opcode in work}, work)

    def test_an_older_instruction_is_a_fault(self) -> None:
        for target, faults in ("sm_80", []), ("sm_90a", ["no GMMA"]):
            result = measures.Measures("a", target, loop=machine_code.describe_loop(["HMMA.16816.F32"]))
            measures.judge(result, table.workloads(["large"], "main")[0])
            self.assertEqual(result.faults, faults)

    def test_the_check_passes_and_fails(self) -> None:
        good = run_measures("large", "--check")
        self.assertEqual(good.returncode, 0, good.stdout + good.stderr)
        self.assertRegex(good.stdout, r"\| v_mfma.*% +\|")
        bad = run_measures("large", "--check", "--choose", "nothing: here")
        self.assertEqual(bad.returncode, 1)
        self.assertIn("no decision `nothing`", bad.stdout)


if __name__ == "__main__":
    unittest.main()
