# @package analysis.gwas
defaults:
  - shared/exposure@_here_
  - _self_

_target_: deltabmi.analyses.scans.gwas.Gwas
covariates: ["height?", "centre?"]  # adjusted for as well; text columns are categorical. With ?, only if present
model: auto         # exact up to `exact_up_to` people, then sparse; or linear, for unrelated people
exact_up_to: 5000
heritability_up_to: 10000  # people; GREML's time grows with their cube. At most 45000
components: 10
inverse_normal: true
relationship: standardised  # as GCTA; or centred, as GEMMA
quality:
  min_maf: 0.01
  max_missing: 0.05
  min_hardy_weinberg_p: 1.0e-10
  max_missing_of_person: 0.05
  max_heterozygosity_sd: 6
  markers: 20000    # at most, for ancestry and relatives
threshold: 5.0e-8
clump_r2: 0.1
clump_kb: 1000
genes: null         # a table of gene, chromosome, start and end, or MAGMA's gene.loc; or the cohort's genes.csv
gene_window_kb: 0
prepare: false      # only write the trait and covariates, for GCTA, PLINK 2 or REGENIE
results: null       # their results, as a file or a pattern, for the plots and the gene test
ld_panel: null      # PLINK files that give those results' LD: the cohort's own
seed: ${seed}
