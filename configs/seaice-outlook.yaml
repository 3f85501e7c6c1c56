# September's extent for the Sea Ice Outlook, from today's time series, with no account anywhere:
#   ice fetch configs/seaice-outlook.yaml
#   ice seaice outlook configs/seaice-outlook.yaml
# For the map of probability too, add data.concentration=data/g02202 to both commands.
output: ../runs/seaice-outlook
data:
  extent_index: ../data/index
  daily_index: ../data/N_seaice_extent_daily_v4.0.csv
  regional_index: ../data/N_Sea_Ice_Index_Regional_Daily_Data_G02135_v4.0.xlsx
  volume: ../data/piomas_volume.txt
